# Loads the script, then prints the completions of each further argument.
source "$1"
for line in "${@:2}"; do
    read -ra COMP_WORDS <<<"$line"
    COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
    _tenon "${COMP_WORDS[0]}" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
    echo "[${COMPREPLY[*]}]"
done
