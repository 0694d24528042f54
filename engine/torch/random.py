"""`torch.random`: the default generator's seed and state."""

from engine.tensor.randomness import default_generator

manual_seed, initial_seed, seed = default_generator.manual_seed, default_generator.initial_seed, default_generator.seed
get_rng_state, set_rng_state = default_generator.get_state, default_generator.set_state
