"""The JSON routes that run programs and answer questions about layouts."""
