"""Studies of families of models: rules that choose among them, and tests on their scores."""
