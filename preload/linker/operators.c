#include "preload/linker/operators.h"

#include "preload/host/host.h"
#include "preload/linker/rebinding.h"
#include "preload/linker/symbols.h"

void gl_choose_operators(void)
{
    extern struct gl_operator first_operator[] GL_SECTION_BOUND("__start_gl_operators");
    extern struct gl_operator end_of_operators[] GL_SECTION_BOUND("__stop_gl_operators");
    const struct link_map *rest = gl_own_module()->l_next;
    bool replacing = false;
    for (struct gl_operator *form = first_operator; form < end_of_operators; form++) {
        const struct link_map *module = gl_module_with(rest, form->name);
        if (gl_symbol_in(module, "malloc")) { /* an allocator's */
            replacing = true;
            /* C cannot catch an exception, so a nothrow form is left to the C++ runtime. */
            module = form->catches ? gl_module_with(module->l_next, GL_SET_NEW_HANDLER) : NULL;
        }
        form->next = gl_symbol_in(module, form->name);
    }
    /* A plugin may bring operators for itself alone, which ours would override. */
    if (!replacing)
        gl_withdraw_symbols("_Z");
}
