//= struct layout: 48 7 64 1 12 32
typedef struct { char c; float3 v; short s; } Padded;
typedef struct __attribute__((packed)) { char c; int n; short s; } Packed;
typedef struct { char c; int n __attribute__((aligned(32))); } Aligned;
typedef struct { char c; int n __attribute__((packed)); double d; } Mixed;
typedef union { char c[9]; int n; } Either;
int run(int i) {
    int facts[] = {sizeof(Padded), sizeof(Packed), sizeof(Aligned), (size_t)&((Mixed *)0)->n, sizeof(Either), __builtin_offsetof(Padded, s)};
    return facts[i];
}

//= packed members are read and written in place: 61 161 261 361 461 561
int run(int i) { Packed p[2] = {{1, 2, 3}, {4, 5, 6}}; p[i & 1].n += i << 8; return ((uchar *)p)[2 + 7 * (i & 1)] * 100 + p[1].s * 10 + p[0].c; }

//= small structs pass and return by value: 14000 14021 14042 4063 4084 4105
typedef struct { int a; float2 b; struct { char c; bool d; } inner; } Small;
Small twice(Small s) { s.a *= 2; s.b.y += 1; s.inner.d = !s.inner.d; return s; }
int run(int i) { Small s = {i, {1, 2}, {3, i > 2}}, t = twice(s); return s.a + t.a * 10 + twice(t).b.y * 1000 + t.inner.d * 10000; }

//= large structs pass and return by value: 15000 20111 35022 166 5077 188
typedef struct { int values[40]; short tag; } Large;
Large filled(int n) { Large l = {.tag = n}; for (int k = 0; k < n; k++) l.values[k] = k + 1; return l; }
int consume(Large l, int k) { return l.values[k]++ + l.tag++; }
int run(int i) { Large a = filled(i), b; b = a; b.values[0] = 50; return consume(a, 2) + consume(a, 2) * 10 + (i & 1 ? a : b).values[0] * 100 + filled(3).values[i] * 10000; }

//= a struct assigned from a function of itself: 70 171 272 373 474 575
typedef struct { int v[2]; } Pair;
Pair swapped(const Pair *p) { Pair r; r.v[0] = p->v[1]; r.v[1] = p->v[0]; return r; }
int run(int i) { Pair p = {{i, 7}}, q, r; p = swapped(&p); q = r = p; p = (Pair){{p.v[1], p.v[0]}}; return p.v[0] * 100 + q.v[0] * 10 + r.v[1]; }

//= unions share their bytes: 1000 1000127 2000128 3064128 4001129 5000129
typedef union { float f; uint u; uchar b[4]; struct { ushort low, high; }; } Word;
Word next_word(Word w) { w.b[0]++; return w; }
int run(int i) { Word w = {i}, v = {.low = i}; return (w.u >> 23) + next_word(w).b[i & 3] * 1000 + v.low * 1000000; }

//= enums: 48110 48106 48100 48106 48100 48106
enum Colour { RED, GREEN = 5, BLUE, LAST = BLUE * 2, };
typedef enum { BELOW = -1, LEVEL } Sign;
int run(int i) { enum Colour c = i & 1 ? BLUE : RED; Sign s = i - 1; int table[LAST]; return c + (s < 0) * 10 + (c - 1 > 0) * 100 + sizeof table * 1000; }

//= arrays of several dimensions: 221101 100220111 220121 220131 221141 220151
int trace(int m[][3], int (*last)[3]) { return m[0][0] + m[1][1] + (*last)[2]; }
int run(int i) { int m[3][3] = {{1, 2}, {i, i * 10}, 7, 8, 100}; m[i / 3][i % 3] += 1000; return trace(m, &m[2]) + (&m[2] - m) * 10000 + 1[*m] * 100000; }

//= designated initialisers: 904240 914241 924243 934240 944241 954242
typedef struct { int x, y; } Point;
typedef struct { Point corners[2]; int id; } Box;
int run(int i) { Box b = {.id = 9, .corners[1].x = i, 4, .corners[0] = {.y = 2}}; int a[] = {[4] = 1, 2, [1] = i, 3}; return a[i] + sizeof a * 10 + b.corners[1].y * 1000 + b.corners[1].x * 10000 + b.corners[0].x + b.id * 100000; }

//= ranges and strings in initialisers: 40971040 40991017 40981217 41000007 40001048 40001010
int run(int i) { int a[6] = {[1 ... 3] = 7, 8}; char s[] = "hey", rows[2][4] = {"ab", {"cd"}}; return a[i] + s[i & 3] * 10 + rows[i & 1][i / 2] * 10000 + sizeof s * 10000000; }

//= omitted braces: 16502 36512 16522 36532 16542 36552
int run(int i) { Point p = {1, i}; Box b[] = {p, 3, 4, 5, 6}; float2 v[2] = {1, (float2)(2, 3)}; return sizeof b / sizeof *b + b[0].corners[0].y * 10 + b[0].id * 100 + b[1].corners[0].x * 1000 + b[1].id + v[i & 1].y * 10000; }

//= an initialiser runs again in each iteration: 1 1 1 1 1 1
int run(int i) { int r = 0; for (int k = 0; k <= i; k++) { int a[50] = {1}; Point p = {0}; r += a[k] + a[49] + p.y; a[k + 1] = a[49] = p.y = 5; } return r; }

//= long constant initialisers: 26 7026 24126 41026 48026 65026
#define TEN(n) n, n + 1, n + 2, n + 3, n + 4, n + 5, n + 6, n + 7, n + 8, n + 9
int run(int i) { const int read[] = {TEN(0), TEN(20), TEN(40), TEN(60)}; short changed[45] = {TEN(0), TEN(20), TEN(40), TEN(60)}; changed[i * 8] += 100; return read[i * 7] * 1000 + changed[16] + changed[44]; }

//= compound literals: 14 11125 22236 33347 44458 55569
int sum_of(const int *p, int n) { int s = 0; while (n--) s += *p++; return s; }
int run(int i) { Point *p = &(Point){i, 2}; p->x++; return sum_of((int[]){1, i, 3}, 3) + p->x * 10 + (Point){.y = i}.y * 100 + (int){i} * 1000 + (int2){1, i}.y * 10000; }

//= pointer arithmetic and comparison: 1211611 1201512 1201413 1201314 1200215 1200116
int run(int i) { short a[8] = {1, 2, 3, 4, 5, 6, 7, 8}, *p = a + i, *q = &a[8]; q -= 2; *p++ += 10; return *--p + (q - p) * 100 + (p < q - 2) * 1000 + (p == a) * 10000 + ((char *)q - (char *)a) * 100000; }

//= a pointer to one of several objects: 623 623 173 128 173 1123
int run(int i) { int a = 1, b[2] = {2, 3}, *p = i < 2 ? &a : i < 5 ? b + (i & 1) : 0, **pp = &p; if (*pp) **pp += 5; return !p * 1000 + a * 100 + b[0] * 10 + b[1]; }

//= pointers inside structs: 1234 234 34 4 1234 234
typedef struct Node { int value; struct Node *next; } Node;
int run(int i) { Node n[4]; for (int k = 0; k < 4; k++) n[k] = (Node){k + 1, k < 3 ? &n[k + 1] : NULL}; int r = 0; for (Node *p = &n[i & 3]; p; p = p->next) r = r * 10 + p->value; return r; }

//= pointers survive a trip through integers: 100 204 308 412 500 604
int run(int i) { int4 v[2] = {(int4)(1, 2, 3, 4), (int4)(5, 6, 7, 8)}; uintptr_t a = (uintptr_t)v + 4 * i; void *p = (void *)a; return *(int *)p * 100 + a % 16; }

//= program-scope constants: 1271225 1281246 1271225 1280146 1270125 1280146
constant int COUNT = 3;
constant Box BOXES[2] = {{{{1, 2}, {3, 4}}, 5}, {.id = COUNT * 2}};
constant float4 AXES[] = {(float4)(1, 2, 3, 4) * 2.0f, (float4)(0.5f)};
extern constant int LATER[];
constant int LATER[] = {7, 8};
int run(int i) { int room[COUNT]; return BOXES[i & 1].id + BOXES[0].corners[i & 1].y * 10 + AXES[i / 3].z * 200 + LATER[i & 1] * 10000 + sizeof room * 100000; }

//= constants that hold pointers: 1228 1108 -2 1018 1018 -2
constant char *constant NAMES[] = {"zero", "one" + 1, 0};
constant int *constant SECOND = &LATER[1];
int run(int i) { constant char *name = NAMES[i % 3]; return (name ? name[i / 3] : -1) * 10 + *SECOND; }

//= scopes and hidden names: 111 312 613 814 1115 1316
typedef int Number;
int run(int i) { Number n = i; { float Number = 2.5f; int i = n * Number; struct Point { char only; } p = {3}; n = i + sizeof p; } for (int n = 0; n < 2; n++) { int n = 5; i += n; } Number max = 1; return n * 100 + i + max; }

//= overloadable functions: 1 2 3 4 5 1
int __attribute__((overloadable)) kind_of(int x) { return 1; }
int __attribute__((overloadable)) kind_of(float x) { return 2; }
int __attribute__((overloadable)) kind_of(float2 x) { return 3; }
int __attribute__((overloadable)) kind_of(constant int *x) { return 4; }
int __attribute__((overloadable)) kind_of(int *x) { return 5; }
int run(int i) { int kinds[] = {kind_of((char)1), kind_of(1.0f), kind_of((float2)(0)), kind_of(LATER), kind_of(&i), kind_of(i)}; return kinds[i]; }

//= static, inline and prototypes: 10 21 32 43 54 65
static int defined_later(int);
static inline int add_one(const int x) { return x + 1; }
int run(int i) { extern int declared_inside(int); return defined_later(i) + declared_inside(i); }
static int defined_later(int x) { return add_one(x) * 10; }
int declared_inside(int x) { volatile int y = x; int *restrict p = (int *)&y; return *p; }
