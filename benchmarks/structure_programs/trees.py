"""Trees of instances."""

from dataclasses import dataclass

from structure_programs.catalogue import floats, integers, program, words


class Node:
    def __init__(self, key):
        self.key = key
        self.left = None
        self.right = None


def insert(node, key):
    if node is None:
        return Node(key)
    if key < node.key:
        node.left = insert(node.left, key)
    elif key > node.key:
        node.right = insert(node.right, key)
    return node


def in_order(node, keys):
    if node is not None:
        in_order(node.left, keys)
        keys.append(node.key)
        in_order(node.right, keys)


@program(lambda rng, n: (integers(rng, n, 10 * n),), 3000)
def search_tree(keys):
    root = None
    for key in keys:
        root = insert(root, key)
    ordered = []
    in_order(root, ordered)
    return ordered


class TrieNode:
    def __init__(self):
        self.children = {}
        self.count = 0


def words_and_prefixes(rng, n):
    found = words(rng, n)
    return found, [word[:3] for word in rng.sample(found, n // 2)]


@program(words_and_prefixes, 5000)
def trie(words, prefixes):
    root = TrieNode()
    for word in words:
        node = root
        for letter in word:
            if letter not in node.children:
                node.children[letter] = TrieNode()
            node = node.children[letter]
            node.count += 1
    counts = []
    for prefix in prefixes:
        node = root
        for letter in prefix:
            node = node.children.get(letter)
            if node is None:
                break
        counts.append(0 if node is None else node.count)
    return counts


class Expression:
    def value(self, x):
        raise NotImplementedError


@dataclass
class Number(Expression):
    number: float

    def value(self, x):
        return self.number


@dataclass
class Variable(Expression):
    def value(self, x):
        return x


@dataclass
class Operation(Expression):
    left: Expression
    right: Expression


class Sum(Operation):
    def value(self, x):
        return self.left.value(x) + self.right.value(x)


class Product(Operation):
    def value(self, x):
        return self.left.value(x) * self.right.value(x)


class Least(Operation):
    def value(self, x):
        return min(self.left.value(x), self.right.value(x))


def expression_of(rng, leaves):
    if leaves == 1:
        return Number(rng.random()) if rng.random() < 0.5 else Variable()
    left = rng.randint(1, leaves - 1)
    return rng.choice([Sum, Product, Least])(expression_of(rng, left), expression_of(rng, leaves - left))


@program(lambda rng, n: (expression_of(rng, n), floats(rng, 50)), 500)
def expression_tree(expression, points):
    return [expression.value(x) for x in points]
