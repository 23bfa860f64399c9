# Turns a command's --help into the Markdown of its man page. `name` is the page's.

# Help is plain text, but for its `code`.
function escaped(text,    parts, count, i, result) {
	count = split(text, parts, "`")
	for (i = 1; i <= count; i++) {
		if (i % 2)
			gsub(/[][*_<>|]/, "\\\\&", parts[i])
		result = result (i > 1 ? "`" : "") parts[i]
	}
	return result
}

function begin(heading) {
	if (heading != current)
		print "\n# " heading
	current = heading
}

NR == 1 { usage = substr($0, length("Usage: ") + 1) }

NR == 3 {
	summary = tolower(substr($0, 1, 1)) substr($0, 2, length($0) - 2)
	print "# NAME\n\n" name " - " escaped(summary)
	print "\n# SYNOPSIS\n\n" escaped(usage) "\n\n# DESCRIPTION\n\n" escaped($0)
}

NR > 3 && sub(/^ +/, "") {
	begin(/^-/ ? "OPTIONS" : "COMMANDS")
	match($0, /  +/)
	print "\n`" substr($0, 1, RSTART - 1) "`\n: " escaped(substr($0, RSTART + RLENGTH)) "."
	next
}

NR > 3 && /./ {
	begin("NOTES")
	print "\n" escaped($0)
}
