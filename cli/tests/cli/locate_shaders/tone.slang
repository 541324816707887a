// Included, so that the output comes from two files.

uint tone(uint level)
{
    return (level + 7008u) % 7009u;
}
