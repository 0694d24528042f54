"""Runs each program in a process of its own, confined by the kernel and used once.

In the server: `pool` hands out workers, which `forking` or `spawning` makes.
In the template and its workers: `template`, `worker`, `preload`, `refusals` and `confinement`.
"""
