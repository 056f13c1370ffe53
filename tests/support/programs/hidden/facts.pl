% Threads, tables, atoms and big numbers. SWI-Prolog keeps its pointers shifted and tagged.
:- dynamic fact/3.
:- table fib/2.

fib(0, 0).
fib(1, 1).
fib(N, F) :- N > 1, A is N - 1, B is N - 2, fib(A, X), fib(B, Y), F is X + Y.

add_facts(Key) :-
    forall(between(1, 60000, I),
           (atom_concat(k, I, Atom), assertz(fact(Key, Atom, g(I, "str", [I, Key]))))).

main :-
    thread_create(add_facts(1), Thread), add_facts(2), thread_join(Thread),
    aggregate_all(sum(I), fact(_, _, g(I, _, _)), Sum), print(Sum), nl,
    retractall(fact(1, _, _)), garbage_collect_atoms,
    fib(8000, F), Rest is F mod 1000003, print(Rest), nl,
    findall(Atom, fact(2, Atom, _), Atoms), msort(Atoms, Sorted),
    variant_sha1(Sorted, Digest), print(Digest), nl.
