"""The differential tester: random queries, answered by Sieve and by SQLite on ordinary tables.

domains      the values that a column may hold
world        tables, their rows, and writes to them
syntax       queries as trees, and their text
expressions  random expressions
relations    random FROM and WHERE clauses
queries      random queries
events       all that one seed generates, in order
database     steps and statements on one connection
reference    SQLite on ordinary tables, with exact sums
contract     whether an answer is right
session      one run of a query with Sieve
repetition   whether runs and pages agree with one another
trial        runs events on both databases, each query in several ways
shrink       makes a failure small
worker       a child process for trials, which may crash
campaign     parallel jobs, the command line and the report
"""
