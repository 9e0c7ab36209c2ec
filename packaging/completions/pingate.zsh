#compdef pingate
# Completion for pingate, which works out the candidates from its own command definitions.
local -a answer=("${(@f)$(${~words[1]} --complete "${(@Q)words[2,CURRENT-1]}" "$PREFIX" 2>/dev/null)}")
case $answer[1] in
words)
    local -a candidates=("${(@)${(@)answer[2,-1]/ /:}%:}")
    _describe pingate candidates
    ;;
files)
    compset -P '--*='
    _files
    ;;
program*)
    local -i count=$((${answer[1]#program } + 1))
    shift $count words
    ((CURRENT -= count))
    _normal
    ;;
esac
