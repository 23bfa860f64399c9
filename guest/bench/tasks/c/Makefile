# The benchmark's C task: compile, link and run a small program.

CFLAGS = -O1 -Wall

check: words
	./words <words.c

words: words.o table.o
words.o table.o: table.h
