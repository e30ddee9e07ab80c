// Built in ways that take no preloaded library.

#include <stdio.h>

int main(void) { return puts("step 4") < 0; }
