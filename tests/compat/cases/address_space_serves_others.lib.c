char large_table[250 << 20];
