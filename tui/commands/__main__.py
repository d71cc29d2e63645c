"""For the plugin's launcher, which cannot count on `turnback` being on the PATH."""

from turnback.tui.commands.main import main

if __name__ == "__main__":
    main()
