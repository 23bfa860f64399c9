# The benchmark's C task: compile, link and run a small program.

CFLAGS = -O1 -Wall

check: words
	test "$$(./words <words.c)" = "counted 1"
	echo OK

words: words.o table.o
words.o table.o: table.h
