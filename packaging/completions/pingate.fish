# Completion for pingate, which works out the candidates from its own command definitions.
function __pingate_complete
    set -l words (commandline -opc)
    set -l current (commandline -ct)
    set -l answer ($words[1] --complete $words[2..] "$current" 2>/dev/null)
    switch "$answer[1]"
        case words
            string replace ' ' \t -- $answer[2..]
        case files
            complete -C "__pingate_any_program $current"
        case 'program *'
            set -l first (math (string split ' ' $answer[1])[2] + 2)
            complete -C (string join ' ' -- (string escape -- $words[$first..]) "$current")
    end
end
complete -c pingate -f -a '(__pingate_complete)'
