import weakref

import numpy as np

data = np.zeros(1000)
peek = weakref.ref(data)
borrowed = peek()
data = None
print(peek() is None)
borrowed = None
print(peek(), bool(peek))
