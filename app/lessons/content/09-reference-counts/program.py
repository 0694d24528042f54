class Link:
    def __del__(self):
        print("freed", self.name)


a, b, c = Link(), Link(), Link()
a.name, b.name, c.name = "a", "b", "c"
a.next = b
b.next = c
extra = a
a = b = c = None
print("names gone")
extra = None
print("done")
