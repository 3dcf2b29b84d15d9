"""Skimming vouches for ordinary helpers, and never for one that the parser has a message for."""

import re
from contextlib import suppress

import pytest
from differential.generator import generate
from fuzzing.mutation import mutate, source_files
from test_compiler_messages import cases

from jocl.backend.compiler.frontend.diagnostics import BuildAbandoned, Reporter
from jocl.backend.compiler.frontend.outline import Outline, reached
from jocl.backend.compiler.frontend.parser import parse
from jocl.backend.compiler.frontend.preprocessor import preprocess
from jocl.backend.compiler.frontend.skimming import sound_helpers
from jocl.backend.options import parse_options

HEADER = """\
typedef struct Ray { float3 from, to; int hits[4]; const int id; } Ray;
enum Side { LEFT, RIGHT = 4 };
constant int steps[] = {1, 0, 3};
constant float half_way = 0.5f;
float later(float x);
float4 blend(float4 a, float4 b) {
    float4 c = mix(a, b, 0.25f) * 2.0f;
    if (b.x > 0.5f && !(a.y < 1)) c.xy = (c.xy + c.zw) * half_way;
    else if (b.y) return (float4)(a.xy, 0, 1.0f);
    return clamp(c, 0.0f, 1.0f);
}
float4 blend_again(float4 a, float4 b) { return a.w > 0 ? blend(a, b) : b.w ? b : -a; }
uint mixed(uint x, global const uint *restrict table, int n) {
    const int shift = 3 + 4, zero = 0;
    uint words[shift + 1], *word = &words[shift];
    #pragma unroll
    for (int i = zero, j = n; i < j; i++, --j) {
        if (i % shift == 2) continue;
        x ^= rotate(table[i] << shift, 5u) + (x >> 2 & 0xff) / steps[2];
    }
    do { *word++ = x; } while (n--);
    while (x > 'a') { x /= sizeof(struct Ray); if (x & 1) break; }
    return as_uint((float)x) | words[7];
}
void turn(Ray *ray, enum Side side) {
    switch (side) {
    case LEFT: ray->from = normalize(ray->to); break;
    case RIGHT: { Ray copy = *ray; copy.hits[3] += true; ray->hits[0] = copy.id; }
    default: (void)later(ray->to.z); return;
    }
}
bool is_set(const char *flags) { if (flags == 0) return false; else return flags[1]; }
"""
MISTAKES = [
    "i / zero;",
    "i = i / zero;",
    "i = i % steps[1];",
    "i = i / *(steps + 1);",
    "i = i / (int)0.25f;",
    "i = i / (0.0f && i);",
    "i = i / (0.0f ? i : 0);",
    "i = i / (2.0f < 1.0f);",
    "i = i / as_int(0.0f);",
    "i = i / ((void)0, 0);",
    "i = i / (int)&((Ray *)0)->from;",
    "const bool no = 0.0f; i = i / no;",
    "const int2 pair = (int2)(1, 0); i = i / pair.y;",
    "i = 2.0f; i = 2.5f;",
    "char c = 3; c = 300;",
    "int a[2]; a[1] = a[zero + 2];",
    "int a[2]; i = 2[a];",
    "int a[2] = i;",
    "v.xy = 1; v.xx = 1;",
    "v *= 0.5; v *= (double)i;",
    "zero = 1;",
    "int j; { int k; } k = j;",
    "for (int k = 0; k < 2; k++) i++; k = 1;",
    "int i;",
    "int Ray; Ray r;",
    "int vec_step = 1; i = vec_step;",
    "if (i = 1) i++;",
    "if (i);",
    "if (v) i++;",
    "i = i & 1 == 1;",
    "i = 1 + i << 2;",
    "i = sizeof(int)[steps];",
    "break;",
    "switch (i) { case 1: continue; }",
    "switch (i) { case -1: case 0xffffffff: ; }",
    "switch (i) { default: default: ; }",
    "switch (1.0f) { }",
    "case 1: ;",
    "extern constant int steps[4];",
    "local int shared;",
    "return &i;",
    "int a[1]; return a;",
    "return;",
    f"i = {'(' * 130}i{')' * 130};",
    f"{'{' * 130}{'}' * 130}",
    f"i = {'- ' * 130}i;",
    f"{'i = ' * 130}1;",
    f"v = v{'.xyzw' * 130};",
]


def messages_of(tokens, options):
    reporter = Reporter()
    with suppress(BuildAbandoned):
        parse(tokens, options, reporter)
    # Hints name the functions that were parsed.
    return [(each.line, each.column, each.message.split(";")[0]) for each in reporter.diagnostics]


def vouched_for(source, *words):
    """Their names, once it is clear that the parser says the same without them."""
    options, reporter = parse_options(list(words)), Reporter()
    try:
        stream = preprocess([("a.cl", source)], options, {}, reporter)
    except BuildAbandoned:
        return []
    outline = Outline(stream, "")
    if reporter.has_errors or not outline.is_complete:
        return []
    sound = sound_helpers(stream, outline.definitions, outline.definitions, options)
    doubted = [each for each in outline.definitions if each not in sound]
    tokens = stream.tokens()
    for each in sorted(sound - set(reached(doubted + outline.used_outside)), key=_last_first):
        del tokens[each.start : each.end]
    assert messages_of(tokens, options) == messages_of(stream.tokens(), options), source
    return [each.name for each in outline.definitions if each in sound]


def _last_first(definition):
    return -definition.start


def as_helpers(source):
    return re.sub(r"\b(__)?(kernel|local)\b", "", source)


@pytest.mark.parametrize("options", [(), ("-cl-std=CL3.0",), ("-cl-fast-relaxed-math",)])
def test_ordinary_helpers_need_no_parser(options):
    assert vouched_for(HEADER, *options) == ["blend", "blend_again", "mixed", "turn", "is_set"]


@pytest.mark.parametrize("statements", MISTAKES, ids=lambda text: text[:50])
def test_a_mistake_is_left_to_the_parser(statements):
    body = f"const int zero = 0; {statements} return 0;"
    source = f"{HEADER} int *faulty(int i, float4 v) {{ {body} }}"
    options, reporter = parse_options([]), Reporter()
    assert messages_of(preprocess([("a.cl", source)], options, {}, reporter).tokens(), options)
    assert "faulty" not in vouched_for(source)


def test_no_message_of_the_parser_is_missed():
    for statements, expected in (case.values for case in cases("statements.txt")):
        found = vouched_for(
            f"""typedef struct {{ int id; float weight; }} S;
            void k(global int *out, int x, float4 v, S s) {{\n{statements}\n}}"""
        )
        assert not (found and expected), statements
    for source, _ in (case.values for case in cases("declarations.txt")):
        vouched_for(source)


def test_damaged_helpers():
    corpus = source_files("samples") + [generate(seed).source for seed in range(4)]
    corpus = [as_helpers(source) for source in corpus if len(source) < 6000] + [HEADER] * 8
    assert sum(len(vouched_for(mutate(seed, corpus))) for seed in range(300)) > 200
