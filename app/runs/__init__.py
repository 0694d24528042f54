"""From a program to its trace: waiting for a worker, reading its reply, and trying its fixes."""
