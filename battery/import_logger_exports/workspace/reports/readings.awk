{
    print show_iso($2), $1, $4, degrees($3)
}
