// What each letter is worth in a word game.
kernel void score(global const char *text, global uchar *scores)
{
    uchar value;
    switch (text[get_global_id(0)]) {
    case 'a': case 'e': case 'i': case 'l': case 'n': case 'o': case 'r': case 's': case 't':
    case 'u': value = 1; break;
    case 'd': case 'g': value = 2; break;
    case 'b': case 'c': case 'm': case 'p': value = 3; break;
    case 'f': case 'h': case 'v': case 'w': case 'y': value = 4; break;
    case 'k': value = 5; break;
    case 'j': case 'x': value = 8; break;
    case 'q': case 'z': value = 10; break;
    default: value = 0;
    }
    scores[get_global_id(0)] = value;
}
