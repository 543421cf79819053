"""How Python becomes machine code here: the `kernel` decorator, and 16-lane vectors to use inside kernels."""
