"""The models of ranking studies."""
