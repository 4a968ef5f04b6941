"""How the prediction of a `FittedModel` changes with its inputs."""
