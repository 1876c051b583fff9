// hivemem for C++17: a header-only wrapper of hivemem.h, whose comments apply to the methods of the same names.
//
// A failure throws hivemem::Error. A copy of a handle is another handle to the same object, which goes with the last
// of them, and get() gives the C pointer. The manual is docs/c.md.
#pragma once

#include "hivemem/base.hpp"
#include "hivemem/dataset.hpp"
#include "hivemem/group.hpp"
#include "hivemem/loader.hpp"
#include "hivemem/serve.hpp"
#include "hivemem/store.hpp"
#include "hivemem/tensor.hpp"
#include "hivemem/testing.hpp"

// A test framework that is here already is told of what happens in ranks.
#if defined(GTEST_SKIP)
#include "hivemem/gtest.hpp"
#elif defined(CATCH_TEST_MACROS_HPP_INCLUDED) && defined(SKIP)
#include "hivemem/catch2.hpp"
#endif
