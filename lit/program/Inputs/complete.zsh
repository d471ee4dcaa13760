# Types each further argument and a tab into a shell that has the folder's completions, and prints the line that results.
zmodload zsh/zpty
cd $1
zpty shell TERM=dumb zsh -f -i
zpty -w shell 'fpath=($PWD $fpath); autoload compinit; compinit -u -D'
zpty -w shell 'report() { print -r "<$BUFFER>" >>lines; BUFFER=; print DONE$((1+1)) }; zle -N report; bindkey ^T report'
zpty -w shell ': >lines; print READY$((1+1))'
zpty -r shell output '*READY2*'
for line in $@[2,-1]; do
    zpty -w -n shell $line$'\t\C-t'
    zpty -r shell output '*DONE2*'
done
zpty -d shell
cat lines
