# shellcheck shell=bash
# Completion for pingate, which works out the candidates from its own command definitions.
_pingate() {
    local words=() word kind offset current=${COMP_WORDS[COMP_CWORD]} candidates
    # bash makes three words of --option=value.
    for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do [ "$word" = = ] || words+=("$word"); done
    [ "$current" != = ] || current=
    { read -r kind offset && mapfile -t candidates; } < <("${1/#\~/$HOME}" --complete "${words[@]}" "$current" 2>/dev/null)
    COMPREPLY=()
    case $kind in
    words) COMPREPLY=("${candidates[@]%% *}") ;;
    files) compopt -o default ;;
    program)
        if declare -F _command_offset >/dev/null; then
            _command_offset $((offset + COMP_CWORD - ${#words[@]}))
        elif [ "$offset" = ${#words[@]} ]; then
            mapfile -t COMPREPLY < <(compgen -c -- "$current")
        else
            compopt -o default
        fi
        ;;
    esac
}
complete -F _pingate pingate
