// Reads the three numbers of each line of a text, through a cursor that is passed by its address.
int next_number(global const char **cursor)
{
    int value = 0;
    for (char c; (c = *(*cursor)++) >= '0';)
        value = 10 * value + c - '0';
    return value;
}

kernel void parse(global const char *text, global const int *starts, global int *numbers)
{
    int line = get_global_id(0);
    global const char *cursor = text + starts[line];
    for (int field = 0; field < 3; field++)
        numbers[3 * line + field] = next_number(&cursor);
}
