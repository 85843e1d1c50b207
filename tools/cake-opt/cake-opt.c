/*===- cake-opt.c - Runs CAKE's passes on IR text -------------------------===*/

#include "cake-c/Opt.h"

int main(int argc, char **argv) { return cakeOptMain(argc, argv); }
