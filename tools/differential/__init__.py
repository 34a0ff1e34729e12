"""The differential tester: random queries, answered by Sieve and by SQLite on ordinary tables.

domains      the values that a column may hold
world        tables, their rows, and writes to them
syntax       queries as trees, and their text
expressions  random expressions
queries      random queries
events       all that one seed generates, in order
contract     whether two answers agree
trial        runs events on both databases
shrink       makes a failure small
worker       a child process for trials, which may crash
campaign     parallel jobs, the command line and the report
"""
