//= a function may take the name of a later built-in: 32 0 1 0 2 0
int ctz(int x) { return 32 - clz(~x & (x - 1)); }
int run(int i) { return ctz(i); }

//= inline without an external definition: 0 2 4 6 8 10
__inline int doubled(int x) { return 2 * x; }
inline __attribute__((always_inline)) int same(int x) { return x; }
int run(int i) { return same(doubled(i)); }

//= standard type names may be defined again: 8 9 10 11 12 13
typedef unsigned int uint;
typedef unsigned long long uint64_t;
int run(int i) { return sizeof(uint64_t) + (uint)i * 1ULL; }

//= a wider constant meets a vector: 1 2 4 5 7 8
int run(int i) { float2 v = (float2)(i) * 1.5; uchar2 c = (uchar2)(0) + 1; return v.x + c.y; }

//= calls that clang finds ambiguous: 20 121 222 323 423 523
int run(int i) { return min(i, 3u) + sqrt(4) * 10 + fmax((float)i, 0.0) * 100; }

//= const stands in for constant: 12 23 12 23 12 23
const int STEPS[] = {10, 20};
int run(int i) { static const int more[] = {2, 3}; return STEPS[i & 1] + more[i & 1]; }

//= a const variable sizes an array: 24 25 26 27 28 29
int run(int i) { const int n = 2 * 3; float a[n]; _Static_assert(n == 6, "n"); return sizeof a + i; }

//= GNU built-ins: 310 311 1301 1302 1291 1292
int run(int i) { __builtin_assume(i >= 0); return __builtin_popcount(i) + __builtin_clz(i | 1) * 10 + (__builtin_expect(i > 1, 0) ? __builtin_fabsf(-1000) : 0); }

//= vector types by attribute, and colour components: 3 4 5 6 7 8
typedef float Colour __attribute__((ext_vector_type(4)));
int run(int i) { Colour c = (float4)(i, 1, 2, 3); return c.r + c.a; }

//= a vector's missing lanes in braces are zero: 0 1 2 3 4 5
int run(int i) { int4 none = {0}, some = {i, i}; return none.w + some.y + some.z; }

//= unknown pragmas are ignored: 0 1 2 3 4 5
#pragma nv_diag_suppress 177
int run(int i) {
#pragma ivdep
    return i;
}

//= pragma pack and aligned typedefs shape structs: 10 16 9 16 20 32
#pragma pack(push, 2)
typedef struct { char c; double d; } PackedToTwo;
#pragma pack(pop)
typedef struct { char c; double d; } Natural;
#pragma pack(1)
typedef struct { char c; double d; } PackedToOne;
#pragma pack()
typedef float4 Loose __attribute__((aligned(4)));
typedef char Strict __attribute__((aligned(16)));
int run(int i) {
    int sizes[] = {sizeof(PackedToTwo), sizeof(Natural), sizeof(PackedToOne), sizeof(struct { char c; long n; }),
                   sizeof(struct { int n; Loose v; }), sizeof(struct { char c; Strict s; })};
    return sizes[i];
}

//= a conditional without its middle: 71 12 23 34 45 56
int run(int i) { int first = i++ ?: 7; return first * 10 + i; }

//= built-ins that take types: 1211 1212 1213 1214 1215 1216
#define KIND(x) _Generic((x), default: 3, float: 1, int2: 2)
int run(int i) {
    _Alignas(long) char c, __attribute__((unused)) d;
    int2 v = __builtin_convertvector((float2)(i + 1.5f), int2);
    return KIND(1.0f) * 1000 + KIND(v) * 100 + ((size_t)&c % 8 == 0) * 10 + __builtin_astype(v, uint2).y;
}

//= GNU bit searches: 3200 11 121 10 231 10
int run(int i) { char logs[__builtin_ctz(64) + __builtin_clzll(1) - __builtin_popcount(-1)]; return __builtin_ctz(i) * 100 + __builtin_ffsll(i) * 10 + __builtin_parity(i) + sizeof logs - 37; }

//= GNU reversals and rotations: 1 1 1 1 1 1
int run(int i) {
    return __builtin_bswap16(0x1200 + i) == i * 256 + 0x12 && __builtin_bswap32(0x01020300 + i) == (i << 24) + 0x030201
        && __builtin_bswap64(0x0102030405060700 + i) == ((long)i << 56) + 0x07060504030201
        && __builtin_bitreverse8(1 << i) == 128 >> i && __builtin_bitreverse64(3 << i) == 3ul << (62 - i)
        && __builtin_rotateright32(1, i + 1) == 1u << (31 - i) && __builtin_rotateleft8(128, i + 1) == 1 << i
        && __builtin_abs(-i) - 9 < 0 && __builtin_choose_expr(0, 0.5, 1);
}

//= GNU copies: 1 2 3 4 -1 -1
constant int FIRST_FOUR[] = {1, 2, 3, 4};
int run(int i) { int a[6]; __builtin_prefetch(a); __builtin_memset(a, 255, sizeof a); __builtin_memcpy(a, FIRST_FOUR, 16); return a[i]; }

//= enums declared early, packed or based on a type: 120 121 122 123 124 125
typedef enum Early Early;
int is_low(enum Early *e);
enum Early { LOW = -1, HIGH };
int is_low(Early *e) { return *e < 0; }
enum __attribute__((packed)) Small { SMALL = 255 };
enum Based : short { BASED };
int run(int i) { Early e = LOW; return is_low(&e) * sizeof(enum Small) * 100 + sizeof(enum Based) * 10 + i; }

//= a comma in a constant: 7 8 9 10 11 12
#define CHECKED(x) ((void)0, x)
constant int SEVEN = CHECKED(7);
constant int *constant TO_SEVEN = &SEVEN;
constant int *constant ALSO_TO_SEVEN = TO_SEVEN + 0;
int run(int i) { return *ALSO_TO_SEVEN + i; }

//= a half can be stored and copied: 0 3 6 9 12 15
int run(int i) { half one, two[2]; vstore_half(i * 1.5f, 0, &one); two[i & 1] = one; return vload_half(i & 1, two) * 2; }

//= what headers shared with C hold: 8 9 10 11 12 13
int printf(constant const char *format, ...);
int run(int i) {
    __signed__ char c = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ || __INT_MAX__ > 0 ? __CHAR_BIT__ : 0;
    __asm__ __volatile__("" : "+r"(i) : : "memory");
    return c + i;
}

//= a function named like a built-in joins its forms: 705 706 707 708 709 710
int distance(int a, int b, int c) { return a + b + c; }
int hadd(int a, int b) { return 7; }
int run(int i) { return hadd(i, (short)1) * 100 + distance(i, 1, hadd(1L, 3L)) + distance(1.0f, 3.0f); }

//= C library names have the types of C: 84 84 84 84 84 84
int run(int i) { return sizeof __builtin_sqrt(i) * 10 + sizeof __builtin_powf(i, 2.0); }

//= old-style definitions: 3 4 5 6 7 8
int older(a, p, b) int a, *p; char b; { return a + *p + b; }
int run(int i) { return older(1, &i, 2); }

//= universal and wide characters: 339 8461 339 8461 339 8461
int run(int i) {
    int caf\u00e9 = L'a', \u00e9t\u00e9[] = L"\u00e9" "€";
    return café + (i & 1 ? été[1] : été[0] + sizeof u"ab" + sizeof u8"é");
}

//= optional parts of a macro: 13 14 15 16 17 18
#define TOTAL(a, ...) (a __VA_OPT__(+ (__VA_ARGS__)))
#define JOINED(a, ...) a ## __VA_OPT__(0) + sizeof #__VA_OPT__(x y) - 1
#define NOTHING
int run(int i) { return TOTAL(i, NOTHING) + TOTAL(1, -2) + JOINED(1, 1) + JOINED(1); }

//= shuffles with constant indices: 20 31 42 53 64 75
int run(int i) {
    int3 a = (int3)(i, 1, 2);
    int4 b = __builtin_shufflevector(a, (a + i) * 10, 0, -1, 5, 1);
    return b.x + b.z * b.w * __builtin_types_compatible_p(__typeof__(i), int);
}

//= types taken from a value: 3 5 7 9 11 13
#define LARGER(a, b) ({ __label__ end; __auto_type x = a; const __auto_type y = b; \
                        if (x > y) goto end; x = y; end: x; })
[[nodiscard]] int renamed(void) __asm__("other");
int run(int i) {
    [[maybe_unused]] const _Float16 h = __builtin_fabsf16(-1.5h);
    __typeof_unqual__(h) copy = h;
    copy += i;
    return LARGER(copy, 0) * 2;
}

//= arithmetic that reports overflow: 0 0 4 5 7 7
int run(int i) {
    int sum;
    uint difference;
    long product;
    return __builtin_add_overflow(INT_MAX - 2, i, &sum)
           + 2 * __builtin_usub_overflow(3, (uint)i, &difference)
           + 4 * __builtin_mul_overflow(-(1L << 62) - 1, i, &product);
}

//= clang's functions on vectors and memory: 19 19 21 24 27 30
int run(int i) {
    int a[] = {1, 2, 3, 0};
    __builtin_memmove(a + 1, a, 3 * sizeof *a);
    __builtin_nontemporal_store(__builtin_bit_cast(int, 9u), a);
    int4 v = __builtin_elementwise_abs(-vload4(0, a));
    int sum = __builtin_reduce_add(__builtin_elementwise_max(v, (int4)(0, i, i, 0)));
    return sum + __builtin_reduce_max((float2)(4, i + 3));
}

//= address spaces and nullability as clang spells them: 7 8 7 8 7 8
__attribute__((opencl_constant)) int PAIR[] = {7, 8};
int at(const __attribute__((opencl_constant)) int *_Nonnull p, int *_Nullable n) { return p[n ? *n & 1 : 0]; }
int run(int i) { return at(PAIR, &i); }

//= older forms of initialisers: 43 44 45 46 47 48
typedef union { __UINT32_TYPE__ bits; float real; } Word;
int run(int i) {
    struct { __INT8_TYPE__ a; int4 b; } s = {b: {{1, 2, 3, 4}}, a: i};
    return s.a + s.b.w * 10 + (((Word)1.5f).bits >> 22 & 3);
}

//= clang's bit counts for any width: 3199 3007 2916 2916 2825 2825
int run(int i) {
    return __builtin_clrsb(i) * 100 + __builtin_clzg((uchar)i, 99) + 10 * __builtin_popcountg((ulong)i & 6) * (i < 4)
           + (i > 3) * __builtin_powif(20, 1) + __builtin_ctzg((ushort)1);
}
