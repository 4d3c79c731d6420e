"""The one way to run a trial: one pytest run, with a configuration of its own."""
