"""The service: routes, settings, the command line, lessons and messages."""
