#include "tools/outside/outside.h"

bool outside_inspect(const struct outside_request *request, struct bytes *stream,
                     struct problem *problem)
{
    *stream = (struct bytes){0};
    if (request->core != NULL)
        return complain(problem, "%s: this release cannot read core files", request->core);
    return complain(problem, "process %d is not running under gleaner; start it with 'gleaner run'",
                    request->pid);
}
