# make public-tasks TASKS=DIR  runs public Harbor tasks; FLAGS has the options of tests/public/run

.PHONY: public-tasks

public-tasks:
	$(if $(TASKS),,$(error name the folder of tasks with TASKS=DIR; see docs/public-tasks.md))
	@scripts/packages install build test
	@+$(MAKE) all
	@tests/public/run "$(TASKS)" $(FLAGS)
