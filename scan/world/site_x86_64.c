/* Recovers a system call's number, which its result has overwritten, from the code before it. */
#include "scan/os/proc.h"
#include "scan/world/calls.h"

enum { WINDOW = 48, HIGHEST_NUMBER = 1024, REX_R = 4, REX_B = 1, REX_W = 8 };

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

/* The length of a move between vector registers and memory, or 0. */
static size_t vector_move_length(const uint8_t *code)
{
    static const uint8_t moves[] = {0x10, 0x11, 0x28, 0x29, 0x57, 0x6f, 0x7f, 0xd6, 0xef};
    size_t prefix = code[0] == 0x66 || code[0] == 0xf3;
    prefix += (code[prefix] & 0xf0) == 0x40;
    if (code[prefix] != 0x0f || !memchr(moves, code[prefix + 1], sizeof moves))
        return 0;
    return prefix + 2 + operand_length(&code[prefix + 2]);
}

/* The length of a move that leaves rax alone, or 0 for any other instruction. */
static size_t harmless_length(const uint8_t *code)
{
    unsigned rex = (code[0] & 0xf0) == 0x40 ? code[0] : 0;
    size_t prefix = rex ? 1 : 0;
    unsigned opcode = code[prefix];
    const uint8_t *modrm = &code[prefix + 1];
    if (opcode >= 0xb8 && opcode <= 0xbf && !(rex & REX_W))
        return opcode == 0xb8 && !(rex & REX_B) ? 0 : prefix + 5;
    bool writes_rax;
    if (opcode == 0x8b || opcode == 0x8d || opcode == 0x63) /* mov, lea, movsxd to a register */
        writes_rax = !(*modrm & 0x38) && !(rex & REX_R);
    else if (opcode == 0x89 || opcode == 0x31 || opcode == 0xc7) /* mov, xor; mov of a constant */
        writes_rax = (*modrm & 0xc7) == 0xc0 && !(rex & REX_B);
    else
        return vector_move_length(code);
    return writes_rax ? 0 : prefix + 1 + operand_length(modrm) + (opcode == 0xc7 ? 4 : 0);
}

static bool leads_straight_to(const uint8_t *code, const uint8_t *target)
{
    for (size_t length; code < target && (length = harmless_length(code));)
        code += length;
    return code == target;
}

long gl_call_number_at(uintptr_t pc, uintptr_t sp)
{
    if (pc == (uintptr_t)gl_program_syscall_returned)
        return *(const long *)sp;
    uint8_t window[WINDOW + 8] = {0};
    size_t near = gl_min(WINDOW, (pc - 1) % GL_PAGE + 1);
    if (near == WINDOW || gl_copy_in(window, pc - WINDOW, WINDOW) < 0)
        memcpy(window + WINDOW - near, (const void *)(pc - near), near);
    const uint8_t *call = window + WINDOW - GL_SYSCALL_BYTES;
    if (call[0] != 0x0f || call[1] != 0x05)
        return -1;
    for (const uint8_t *at = call - 2; at > window; at--) {
        uint32_t number;
        memcpy(&number, at + 1, sizeof number);
        bool extended = at[-1] == 0x41 || at[-1] == 0x45; /* r8d, not eax */
        if (at[0] == 0x31 && at[1] == 0xc0 && !extended && leads_straight_to(at + 2, call))
            return 0;
        if (at[0] == 0xb8 && number < HIGHEST_NUMBER && !extended &&
            leads_straight_to(at + 5, call))
            return number;
        if (at[-1] == 0xc7 && at[0] == 0xc0 && !(at > window + 1 && (at[-2] & 0xf1) == 0x41) &&
            number < HIGHEST_NUMBER && leads_straight_to(at + 5, call))
            return number;
    }
    return -1;
}
