"""How the grammar is written down. To extend it, add a line to a topic in `topics.py`, or add a topic.

A production is one line, with the lines after it that are indented, begin a clause such as `else`, or begin
with `& `. It may hold:

    <<a | b>>       One of these. A real `|` is written without spaces.
    $n              A production or a variable of kind `n`. `$n1` is the same text wherever the production has it.
    $new(n)         A new variable of kind `n`, the same one throughout the production.
    $block(n=e)     Statements, which may use `e` as a value of kind `n`.

Any word can be a kind. These are shared between topics:

    n: a number     c: a literal number     i: 0, 1 or 2     p: a condition     a: an array     t: text
    l: a list of numbers     d: a dict of numbers     k: a key     o: an instance with a number `v`
    os: a list of instances     any: anything     do: a statement     flow: a statement with a block
    change: a statement that runs between two calls, outside compiled code

Names in capitals are globals, and are declared so where a function assigns them. Numbers stay small multiples of a
quarter, so that arithmetic is exact and every bit can be compared.
"""

import re
import textwrap


def productions(text):
    parts = re.split(r"\n(?![ &]|else\b|elif\b|except\b|finally\b)", textwrap.dedent(text).strip())
    return [part.replace("\n& ", "\n") for part in parts if part]


class Topic:
    """A part of the language. A program is made from the core and one to three topics.

    `needs`: topics that come with this one.
    `definitions`: the module's statements, or a tuple of such texts to choose from. A class that an earlier topic
        has defined gains the members.
    `parameters`: those that `program` gains.
    `arguments`: for the parameters. A line is a family, in which ` ~ ` parts arguments that look alike.
    `portable`: it has no instances and no outside state, so that a loaded program must do the same.
    Other keywords: the productions of that kind.
    """

    def __init__(
        self, weight, *, needs=(), definitions="", parameters="", arguments="", portable=False, **kinds
    ):
        self.weight, self.needs, self.parameters, self.portable = weight, needs, parameters, portable
        self.definitions = [
            textwrap.dedent(text) for text in ([definitions] if isinstance(definitions, str) else definitions)
        ]
        self.families = [[x.strip() for x in family.split("~")] for family in productions(arguments)]
        self.productions = {kind: productions(text) for kind, text in kinds.items()}
