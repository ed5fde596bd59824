from penward.edge.cli import main

main(prog_name="penward")
