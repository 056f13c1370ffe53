/* bash_completion.c - the completion script for bash. */
#include "tools/cli/help.h"

#include <string.h>

/* Bash splits "--key=value" into three words. */
static const char script_body[] =
    "_gleaner() {\n"
    "    local cur=${COMP_WORDS[COMP_CWORD]} prev=${COMP_WORDS[COMP_CWORD - 1]}\n"
    "    local command=${COMP_WORDS[1]} words='' i\n"
    "    COMPREPLY=()\n"
    "    for ((i = 2; i < COMP_CWORD; i++)); do\n"
    "        [[ ${COMP_WORDS[i]} == -- ]] || continue\n"
    "        if declare -F _command_offset >/dev/null; then\n"
    "            _command_offset $((i + 1))\n"
    "        elif ((i + 1 == COMP_CWORD)); then\n"
    "            mapfile -t COMPREPLY < <(compgen -c -- \"$cur\")\n"
    "        fi\n"
    "        return\n"
    "    done\n"
    "    if ((COMP_CWORD == 1)); then\n"
    "        words=\"$(_gleaner_commands) --help --version\"\n"
    "    elif [[ $cur == = ]]; then\n"
    "        words=$(_gleaner_values \"$command\" \"$prev\") cur=''\n"
    "    elif [[ $prev == = ]]; then\n"
    "        words=$(_gleaner_values \"$command\" \"${COMP_WORDS[COMP_CWORD - 2]}\")\n"
    "    elif [[ $cur == -* ]]; then\n"
    "        words=$(_gleaner_flags \"$command\")\n"
    "    elif [[ $command == help ]]; then\n"
    "        words=$(_gleaner_commands)\n"
    "    fi\n"
    "    mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$cur\")\n"
    "    if [[ ${COMPREPLY[0]-} == *= ]]; then\n"
    "        compopt -o nospace 2>/dev/null\n"
    "    fi\n"
    "}\n\n"
    "complete -o default -F _gleaner gleaner\n";

static void put_flag(FILE *out, const struct help_entry *entry)
{
    const char *name = strstr(entry->spelling, "--");
    size_t length = strcspn(name, "=[");
    fprintf(out, " %.*s%s", (int)length, name, name[length] == '=' ? "=" : "");
}

static void put_flags_function(FILE *out)
{
    fputs("_gleaner_flags() {\n    case $1 in\n", out);
    const struct command *command = NULL;
    for (size_t i = 0; (command = command_at(i)) != NULL; i++) {
        fprintf(out, "    %s) echo --help", command->name);
        help_visit_flags(out, command, put_flag);
        if (command_takes_options(command))
            help_visit_options(out, put_flag);
        fputs(" ;;\n", out);
    }
    fputs("    esac\n}\n\n", out);
}

static void put_values_function(FILE *out)
{
    fputs("_gleaner_values() {\n    case $1$2 in\n", out);
    const struct command *command = NULL;
    for (size_t i = 0; (command = command_at(i)) != NULL; i++) {
        if (command_formats(command) == NULL)
            continue;
        fprintf(out, "    %s--format) echo ", command->name);
        for (const char *at = command_formats(command); *at != '\0'; at++)
            fputc(*at == '|' ? ' ' : *at, out);
        fputs(" ;;\n", out);
    }
    for (const struct gl_option *option = gl_option_table; option->key != NULL; option++) {
        bool is_name = option->kind == GL_OPTION_PATH || option->kind == GL_OPTION_DIRECTORY;
        if (is_name || option->words[0].text == NULL)
            continue;
        fprintf(out, "    *--%s) echo", option->key);
        for (const struct gl_option_word *word = option->words; word->text != NULL; word++)
            fprintf(out, " %s", word->text);
        fputs(" ;;\n", out);
    }
    fputs("    esac\n}\n\n", out);
}

void help_bash_completion(FILE *out)
{
    fputs("# Completion for gleaner, from 'gleaner help --format=bash'.\n\n"
          "_gleaner_commands() {\n    echo",
          out);
    const struct command *command = NULL;
    for (size_t i = 0; (command = command_at(i)) != NULL; i++)
        fprintf(out, " %s", command->name);
    fputs("\n}\n\n", out);
    put_flags_function(out);
    put_values_function(out);
    fputs(script_body, out);
}
