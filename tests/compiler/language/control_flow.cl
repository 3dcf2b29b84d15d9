//= else-if chain: 10 22 15 -1 100 -4
int run(int i) {
    if (i == 0) return 10; else if (i == 1) i += 20; else if (i == 2) i *= 7;
    else if (i == 3) return -1; else if (i == 4) i = 99; else i = -i;
    return i + 1;
}

//= dangling else: 0 2 0 1 0 1
int run(int i) { int r = 0; if (i & 1) if (i > 2) r = 1; else r = 2; return r; }

//= for with break and continue: 25 37 54 74 95 115
int run(int i) {
    int sum = 0;
    for (int k = 0, j = 10; k < 9; k++, j--) {
        if (k == i) continue;
        if (k > i + 2) break;
        sum += k * j;
    }
    return sum;
}

//= continue in do-while reaches the test: 1 2 4 6 8 10
int run(int i) { int n = 0; do { if (++n & 1) continue; i--; } while (i > 0); return n; }

//= do-while-zero with break and continue: 2 0 1 2 2 2
int run(int i) { int r = 0; do { if (i == 1) break; r++; if (i == 2) continue; r++; } while (0); return r; }

//= return from nested loops: 11 22 33 43 44 44
int run(int i) {
    for (int a = 0;; a++)
        for (int b = 0; b <= a; b++)
            if (a * b > i * 3) return a * 10 + b;
}

//= side effects in a loop condition: -1 0 30 60 90 120
int run(int i) { int n = 0; while (i-- > 1) n += 3; return n * 10 + i; }

//= switch with fall-through: 11 10 1100 1100 1000 0
int run(int i) {
    int r = 0;
    switch (i) { case 0: r += 1; case 1: r += 10; break; case 2: case 3: r += 100; case 4: r += 1000; }
    return r;
}

//= default in the middle: 110 111 110 100 1000 110
int run(int i) {
    int r = 0;
    switch (i) { case 1: r += 1; default: r += 10; case 3: r += 100; break; case 4: r += 1000; }
    return r;
}

//= conditional break in a case: 111 0 110 7 100 100
int run(int i) {
    int r = 0;
    switch (i / 2) { case 0: if (i) break; r += 1; case 1: if (i == 3) return 7; r += 10; default: r += 100; }
    return r;
}

//= switch in a loop with continue: 5 7 9 5 7 9
int run(int i) {
    int r = 0;
    for (int k = 0; k < 4; k++) {
        switch ((k + i) % 3) { case 0: continue; case 1: r += k; break; default: r *= 2; }
        r += 1;
    }
    return r;
}

//= nested switches and a declaration before the first case: 4 2 6 6 4 10
int run(int i) {
    switch (i & 1) {
        int t;
    case 0: t = 5; switch (i) { case 2: t++; break; default: t--; } return t;
    case 1: t = i * 2; return t;
    }
    return -1;
}

//= case ranges, negative and long values: 1 2 2 2 4 3
int run(int i) {
    switch ((long)(i - 1) << (i == 5 ? 32 : 0)) { case -1: return 1; case 0 ... 2: return 2; case 4L << 32: return 3; }
    return 4;
}

//= switch without braces or cases: 2 3 8 5 6 7
int run(int i) { int r = 1; switch (i) case 2: r = 5; switch (i++) {} switch (i) default: r += i; return r; }

//= Duff's device: 1 111 1112 1222 2223 2333
int run(int i) {
    int count = i * 2 + 1, rounds = (count + 3) / 4, r = 0;
    switch (count % 4) {
    case 0: do { r += 1000;
    case 3:      r += 100;
    case 2:      r += 10;
    case 1:      r += 1;
            } while (--rounds > 0);
    }
    return r;
}

//= case labels inside if and else: 11100 10010 11000 3 11100 10011
int run(int i) {
    int r = 0;
    switch (i) {
    default:
        if (i > 4) { r += 1; case 1: r += 10; } else { r += 100; case 2: r += 1000; }
        r += 10000;
        break;
    case 3: r = 3;
    }
    return r;
}

//= forward goto: 5 1 5 3 9 5
int run(int i) { int r = 0; if (i & 1) goto odd; r += 5; if (i == 2) goto done; odd: r += i; done: return r; }

//= backward goto: 0 1 3 6 10 15
int run(int i) { int r = 0; again: r += i; if (--i > 0) goto again; return r; }

//= goto out of nested loops: 0 12 22 23 99 99
int run(int i) {
    int a, b;
    for (a = 0; a < 4; a++) for (b = 0; b < 4; b++) if (a * b == i * 2) goto found;
    a = b = 9;
found:
    return a * 10 + b;
}

//= overlapping backward gotos: 11 22 65 21 64 97
int run(int i) {
    int r = 0, a = 0, b = 0;
first: r += 1;
second: r += 10;
    if (a++ < i % 3) goto first;
    if (b++ < i / 2) { a = 0; goto second; }
    return r;
}

//= goto into a loop made of gotos: 101 1 202 203 404 405
int run(int i) {
    int r = 0;
    if (i & 1) goto middle;
top: r += 100;
middle: r += 1;
    if (--i > 0) goto top;
    return r;
}

//= goto into a for loop: 0 110 221 12 125 239
int run(int i) {
    int r = 0, k = 2;
    if (i > 2) goto inside;
    for (k = 0; k < i; k++) { r += 100; inside: r += k; if (r > 250) continue; r += 10; }
    return r;
}

//= goto between the arms of an if: 11 111 11 100 10 100
int run(int i) {
    int r = 0;
    if (i < 3) { r += 1; left: r += 10; if (i == 1) goto right; } else { if (i == 4) goto left; right: r += 100; }
    return r;
}

//= goto between cases and into a switch: 1 10011 101 11000 0 10000
int run(int i) {
    int r = 0;
    if (i == 5) goto late;
    switch (i) {
    case 0: early: r += 1; break;
    case 1: r += 10; goto late;
    case 2: r += 100; goto early;
    case 3: r += 1000; late: r += 10000; if (i == 1) goto early;
    }
    return r;
}

//= goto past a declaration: 14 16 18 6 8 10
int run(int i) { if (i > 2) goto set; int x = 7; i += x; set: x = i * 2; return x; }

//= goto as the only way to continue: 10 10 9 7 4 0
int run(int i) { int r = 0; for (int k = 0; k < 5; k++) { if (k < i) goto next; r += k; next:; } return r; }

//= state machine of many labels: 0 536 245 416 48 946
#define STATE(n, next) s##n: r = r * 3 % 1009 + n; if (++steps > 4 * i) goto stop; if (r & 1) goto s##next;
int run(int i) {
    int r = i, steps = 0;
    STATE(0, 7) STATE(1, 9) STATE(2, 0) STATE(3, 13) STATE(4, 1) STATE(5, 11) STATE(6, 2)
    STATE(7, 12) STATE(8, 3) STATE(9, 5) STATE(10, 4) STATE(11, 6) STATE(12, 8) STATE(13, 10)
stop:
    return r;
}

//= short circuits: 1 401 450 447 408 405
int run(int i) { int n = 0; int a = i > 1 && ++n && i < 4 && (n += 10); int b = i == 0 || (n += 100, i & 1) || ++n > 200; return n * 4 + a * 2 + b; }

//= chain of conditionals: 12 25 132 142 152 152
int run(int i) { int n = 0; float r = i == 0 ? 1 : i == 1 ? 2.5f : ++n, s = i < 1 ? 1 : i < 2 ? 2 : i < 3 ? 3 : i < 4 ? 4 : 5; return r * 2 + s * 10 + n * 100; }

//= statement expression: 121 122 123 134 -1 156
#define LARGER(a, b) ({ __typeof__(a) x = (a), y = (b); x > y ? x : y; })
int run(int i) { int r = LARGER(i++, 2) + ({ if (i == 5) return -1; 10; }); return r * 10 + i; }

//= unroll hints change nothing: 3 11 20 30 41 53
int run(int i) {
    const int times = 2;
    int r = 0;
#pragma unroll
    for (int k = 0; k < 4; k++) r += k * i;
#pragma unroll times
    for (int k = 0; k < i; k++) r += k;
#pragma nounroll
    for (int k = 0; k < 3; k++) r++;
    __attribute__((opencl_unroll_hint(2))) while (i--) r += 2;
    return r;
}
