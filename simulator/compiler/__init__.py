"""Compile the methods of plain Python objects. This is the only corner that knows Numba.

`Mirror` copies a graph of objects into flat records. `parts` teaches Numba to treat a pointer to such a
record as the object, and `functions` compiles the object's own methods against that pointer. `entries`
keeps the result in the `cache`, under one of the `keys`, and `linking` brings it into another process.
"""
