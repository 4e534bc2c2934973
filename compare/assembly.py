from mixcheck.compare.result import Result

assemble = Result
