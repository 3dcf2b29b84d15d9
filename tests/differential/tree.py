"""Generated source as a tree that knows how it may be made smaller and stay well defined."""

import re


class Node:
    """Text with a child at each `@`.

    `simplest` may always stand in its place. So may a descendant of the same `kind`, if it has one.
    """

    def __init__(self, template, *children, kind=None, simplest=None):
        assert template.count("@") == len(children), template
        self.template = template
        self.children = [Node(child) if isinstance(child, str) else child for child in children]
        self.kind = kind
        self.simplest = simplest

    def __str__(self):
        first, *rest = self.template.split("@")
        pairs = zip(self.children, rest, strict=True)
        return first + "".join(f"{child}{text}" for child, text in pairs)

    def become(self, other):
        self.__dict__.update(other.__dict__)

    def alternatives(self):
        """Smaller nodes that may stand in its place, the smallest first."""
        if self.simplest is not None and str(self) != self.simplest:
            yield Node(self.simplest)
            if self.kind:
                yield from self._nearest(self.kind)

    def _nearest(self, kind):
        for child in self.children:
            if child.kind == kind:
                yield child
            else:
                yield from child._nearest(kind)


def statement(template, *children):
    # Moved out of its loop or switch, a `break` or `continue` could skip a barrier.
    node = Node(template + "\n", *children, simplest="")
    node.kind = None if re.search(r"\b(break|continue)\b", str(node)) else "statement"
    return node


def sequence(nodes):
    """Halves can be dropped at once, which makes a long one quick to reduce."""
    if len(nodes) < 2:
        return nodes[0] if nodes else Node("")
    middle = len(nodes) // 2
    node = statement("@@", sequence(nodes[:middle]), sequence(nodes[middle:]))
    node.template = "@@"
    return node


def indented(text):
    lines, depth = [], 0
    for line in filter(None, map(str.strip, text.splitlines())):
        lines.append("  " * (depth - line.startswith("}")) + line)
        depth += line.count("{") - line.count("}")
    return "\n".join(lines) + "\n"


def reduce(root, still_fails):
    """Shrink `root` in place for as long as `still_fails()`."""
    size = None
    while size != (size := len(str(root))):
        queue = [root]
        while queue:
            node = queue.pop(0)
            original = Node("")
            original.become(node)
            for alternative in list(node.alternatives()):
                node.become(alternative)
                if still_fails():
                    queue.insert(0, node)
                    break
                node.become(original)
            else:
                queue += node.children
