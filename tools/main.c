/* The memobj program. The Python package has the same tool, without this file. */
#include "common/commands.h"

int main(int argc, char **argv) {
    return run_tool(argc, argv);
}
