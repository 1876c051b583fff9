"""The cases of the C and C++ test programs, each linked both ways."""

import unittest

from harness import c_programs, cpp_programs, run


class Programs(unittest.TestCase):
    def run_every_case(self, programs):
        for linking, program in programs.items():
            cases = run(program).split()
            self.assertTrue(cases)
            for case in cases:
                with self.subTest(case, linking=linking):
                    run(program, case)

    def test_c(self):
        self.run_every_case(c_programs())

    def test_cpp(self):
        self.run_every_case(cpp_programs())
