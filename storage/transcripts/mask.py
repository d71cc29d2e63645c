"""What stands for a secret in a session that an agent may go on with."""

# No project holds this by chance, so it can be refused wherever it would reach a file.
MASK = "[masked-by-turnback]"
