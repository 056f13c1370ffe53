/* call_site_x86_64.c - recovers a system call's number from the code before it.
 * That is for inline calls: code that serves many calls, as glibc's does, gives no answer. */
#include "scan/os/context.h"
#include "scan/os/safe_read.h"
#include "scan/threads/trampoline.h"

#include <errno.h>

enum { WINDOW = 96, HIGHEST_NUMBER = 1024, REX_R = 4, REX_B = 1, REX_W = 8 };
enum { RAX = 0, RCX = 1, R11 = 11 }; /* as instructions number them; the call overwrites these */

extern const char gl_program_syscall_returned[];

static size_t operand_length(const uint8_t *modrm)
{
    unsigned mode = modrm[0] >> 6, base = modrm[0] & 7;
    if (mode == 3)
        return 1;
    size_t length = base == 4 ? 2 : 1;
    if (mode == 0)
        return length + ((base == 4 ? modrm[1] & 7U : base) == 5 ? 4 : 0);
    return length + (mode == 1 ? 1 : 4);
}

/* The length of an SSE move, conversion or calculation that writes no general register, or 0. */
static size_t vector_length(const uint8_t *code)
{
    static const uint8_t known[] = {0x10, 0x11, 0x14, 0x16, 0x28, 0x29, 0x2a, 0x54, 0x57, 0x58,
                                    0x59, 0x5a, 0x5c, 0x5e, 0x6c, 0x6e, 0x6f, 0x7f, 0xd6, 0xef};
    size_t prefix = code[0] == 0x66 || code[0] == 0xf2 || code[0] == 0xf3;
    prefix += (code[prefix] & 0xf0) == 0x40;
    if (code[prefix] != 0x0f || !memchr(known, code[prefix + 1], sizeof known))
        return 0;
    return prefix + 2 + operand_length(&code[prefix + 2]);
}

/* The length of a move, or 0 for any other instruction. Adds its register to *written. */
static size_t move_length(const uint8_t *code, unsigned *written)
{
    unsigned rex = (code[0] & 0xf0) == 0x40 ? code[0] : 0;
    size_t prefix = rex ? 1 : 0;
    unsigned opcode = code[prefix], base = rex & REX_B ? 8 : 0;
    const uint8_t *modrm = &code[prefix + 1];
    if (opcode >= 0xb8 && opcode <= 0xbf && !(rex & REX_W)) {
        *written |= 1U << (base + (opcode & 7));
        return prefix + 5;
    }
    if (opcode == 0x8b || opcode == 0x8d || opcode == 0x63) /* mov, lea, movsxd to a register */
        *written |= 1U << ((rex & REX_R ? 8 : 0) + (*modrm >> 3 & 7));
    else if (opcode == 0x89 || opcode == 0x31 || opcode == 0xc7) /* mov, xor; mov of a constant */
        *written |= *modrm >> 6 == 3 ? 1U << (base + (*modrm & 7)) : 0;
    else
        return vector_length(code);
    return prefix + 1 + operand_length(modrm) + (opcode == 0xc7 ? 4 : 0);
}

/* Whether only moves lie in between, and they spare rax and the register `kept`. */
static bool leads_straight_to(const uint8_t *code, const uint8_t *target, unsigned kept)
{
    unsigned written = 0;
    for (size_t length; code < target && (length = move_length(code, &written));)
        code += length;
    return code == target && !(written & (1U << RAX | 1U << kept));
}

/* The register's value, if that is the number of a call which can be interrupted; or -1. */
static long sleeping_call_in(ucontext_t *context, unsigned source)
{
    static const int places[] = {REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP,
                                 REG_RSI, REG_RDI, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                 REG_R12, REG_R13, REG_R14, REG_R15};
    struct gl_request request =
        gl_request_of(context, (long)*gl_context_register(context, places[source]));
    return gl_call_sleeps(&request) ? request.number : -1;
}

/* For a copy of a register into rax at `at`, which compilers make of a constant in a loop. Two
 * bytes are weak evidence, so they count only where an EINTR would be the alternative. */
static long number_in_register(ucontext_t *context, const uint8_t *at, const uint8_t *call)
{
    unsigned rex = (at[-1] & 0xf0) == 0x40 ? at[-1] : 0;
    unsigned low = at[1] >> 3 & 7, source = (rex & REX_R ? 8 : 0) + low;
    if ((long)*gl_context_result(context) != -EINTR || at[0] != 0x89 || (at[1] & 0xc7) != 0xc0 ||
        rex & REX_B || source == RAX || source == RCX || source == R11 ||
        !leads_straight_to(at + 2, call, source))
        return -1;
    /* What looks like a prefix may be the end of the instruction before. The register that the
     * copy would then have read must be intact, and hold no such number. */
    if (source != low && (low == RAX || low == RCX || !leads_straight_to(at + 2, call, low) ||
                          sleeping_call_in(context, low) >= 0))
        return -1;
    long number = sleeping_call_in(context, source);
    return source != low && number <= SYS_write ? -1 : number; /* any register may hold 0 or 1 */
}

long gl_call_number_at(ucontext_t *context)
{
    uintptr_t pc = *gl_context_pc(context);
    if (pc == (uintptr_t)gl_program_syscall_returned)
        return *(const long *)*gl_context_sp(context);
    uint8_t window[WINDOW + 8] = {0};
    size_t near = gl_min(WINDOW, (pc - 1) % GL_PAGE + 1);
    if (near == WINDOW || !gl_safe_read(window, pc - WINDOW, WINDOW))
        memcpy(window + WINDOW - near, (const void *)(pc - near), near);
    const uint8_t *call = window + WINDOW - GL_SYSCALL_BYTES;
    if (call[0] != 0x0f || call[1] != 0x05)
        return -1;
    for (const uint8_t *at = call - 2; at > window; at--) {
        uint32_t number;
        memcpy(&number, at + 1, sizeof number);
        bool extended = at[-1] == 0x41 || at[-1] == 0x45; /* r8d, not eax */
        if (at[0] == 0x31 && at[1] == 0xc0 && !extended && leads_straight_to(at + 2, call, RAX))
            return 0;
        if (at[0] == 0xb8 && number < HIGHEST_NUMBER && !extended &&
            leads_straight_to(at + 5, call, RAX))
            return number;
        if (at[-1] == 0xc7 && at[0] == 0xc0 && !(at > window + 1 && (at[-2] & 0xf1) == 0x41) &&
            number < HIGHEST_NUMBER && leads_straight_to(at + 5, call, RAX))
            return number;
        long copied = number_in_register(context, at, call);
        if (copied >= 0)
            return copied;
    }
    return -1;
}
