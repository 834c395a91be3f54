from spkbench.cli import main

main(prog_name="spkbench")
