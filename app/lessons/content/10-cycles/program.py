import gc


class Link:
    def __del__(self):
        print("freed")


gc.disable()
a, b, c = Link(), Link(), Link()
a.next, b.next = b, c
c.next = a
gc.collect(0)
a = b = c = None
gc.collect(generation=0)
print("after a young collection")
gc.collect()
print("after a full collection")
