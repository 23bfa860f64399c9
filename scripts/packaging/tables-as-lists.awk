# Rewrites each row of a Markdown table as a term, its first cell, and a definition. In a table of
# more than two columns, each cell that is not under "meaning" is given with its column's heading.

!/^\|/ { row = 0; print; next }

{
	gsub(/\\\|/, "\001")
	count = split($0, cells, / *\| */) - 1
}

++row == 1 { split(tolower($0), headings, / *\| */) }

row > 2 {
	text = labelled = ""
	for (i = 3; i <= count; i++)
		if (count == 3 || headings[i] == "meaning")
			text = cells[i]
		else if (cells[i] != "")
			labelled = labelled " (" headings[i] ": " cells[i] ")"
	text = cells[2] "\n: " text labelled "\n"
	gsub(/\001/, "|", text)
	print text
}
