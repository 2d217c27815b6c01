"""The search for rules: Fidex, FidexGlo, summaries and robust rules.

docs/algorithms.md describes the methods. Each folder imports only those above it:

kernels/     the compiled loops
strategies/  the searches for pure rules, and the choice among the rules found
binning/     rows into bins, and boxes back into rules
running/     tasks on threads or a cluster, and checkpoints
summary/     the search for a few short rules, pure or not, and for one that raises a mean
robust/      one rule for one row, tested on made-up rows

Its terms:

column        A feature as small whole numbers. It is ordered, or a set of categories. A feature
              with gaps or many categories has several.
bin           One of those numbers: the values between two cuts, or one category.
grid          All rows as bins, columns × rows, shuffled, with the model's class for each.
test          A bound on an ordered column, or a choice of bins in a set column.
box           A rule without its class: the tests that a row must all pass.
seed          The row that a box must cover. `random_state` is never called that.
right         Of a row: the model gives it the rule's class. Any other row is wrong.
role          What a row is to a search: wrong, or right and either fresh (still to cover) or done.
slot          A place in a histogram: one bin of a column, or in a coarse index a run of bins.
index         Each row as a list of its slots.
word          One bit for each of 64 rows. A bit set is an array of them.
bitset index  For each column, a few levels: bit sets of the rows up to some bin.
key           A number from which a random draw follows, whatever the order of the work.
pass          One cover of all rows of a class. The boxes of all passes are the pool.
problem       The grid with its indexes and the options: all that a task needs.
task          One pass, or one batch of seeds. It runs a time slice at a time, and can stop between.
"""
