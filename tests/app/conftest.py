import pytest


@pytest.fixture
def shop(world):
    s = world.session().turn("First prompt", "A **bold** <tag> reply")
    first = s.tip
    s.user("Second prompt")
    s.reply({"type": "thinking", "thinking": "private thought"})
    s.tool("Bash", "hidden output", command="make all")
    s.reply("```python\nprint('code')\n```")
    s.save()
    s.offline_fork(first).turn("Fork prompt", "fork reply").save()
    world.session("/elsewhere/site").turn("Newest elsewhere").save()
    return s


@pytest.fixture
def session(lab):
    """One turn of the real CLI, which edits a.txt."""
    lab.put("a.txt", "zero\n")
    return lab.sdk("ONE", *lab.edit("a.txt", "zero", "one"), "reply one")


@pytest.fixture
def edited(lab, world):
    """Two generated turns with checkpoints: the first edits a.txt, the second b.txt and c.txt."""
    s = world.session()
    for prompt, names in (("ONE", "a"), ("TWO", "bc")):
        s.checkpoint(s.user(prompt), {f"{name}.txt": "old\n" for name in names})
        for name in names:
            path = str(lab.put(f"{name}.txt", "new\n"))
            s.tool("Edit", file_path=path, old_string="old", new_string="new")
        s.reply(f"reply {prompt.lower()}")
    return s.save()
