local dkjson = require "dkjson"
local fixtures = require "tests.support.fixtures"
local support = require "tests.support"
local text = require "hmem.base.text"

-- Loads the page at a desktop's and a phone's width, clicks its headings, and prints what it saw.
local HARNESS = [[
<iframe src="report.html" width="1200" height="800"></iframe>
<iframe src="report.html" width="360" height="800"></iframe>
<pre></pre>
<script>
onload = () => {
  const seen = Array.from(document.querySelectorAll("iframe"), ({ contentDocument: page }) => {
    const table = page.querySelector("table"), root = page.documentElement;
    const sortBy = (title) => {
      const heading = Array.from(table.tHead.rows[0].cells).find((th) => th.textContent === title);
      heading.firstChild.click();
      return Array.from(table.tBodies[0].rows, (row) => row.cells[heading.cellIndex].textContent);
    };
    return {
      title: page.title,
      finding: page.querySelector("#findings li").textContent,
      sections: Array.from(page.querySelectorAll("h2"), (heading) => heading.textContent),
      overflows: root.scrollWidth > root.clientWidth,
      pictures: Array.from(page.images, (image) => image.naturalWidth > 0),
      outside: page.querySelectorAll("[src]:not([src^='data:']), [href]:not([href^='#'])").length,
      injected: page.querySelectorAll("b").length,
      rising: sortBy("device"),
      falling: sortBy("device"),
    };
  });
  document.querySelector("pre").textContent = encodeURIComponent(JSON.stringify(seen));
};
</script>]]

local FLAGS = "--headless --disable-gpu --disable-quic --no-first-run --disable-sync "
  .. "--disable-background-networking --disable-component-update --allow-file-access-from-files"

describe("the report in Chromium", function()
  local it = fixtures.needs("chromium", fixtures.needs("gnuplot", it, pending), pending)

  it("shows its pictures, sorts its tables, keeps names as text, and fits a phone", function()
    local awkward, directory = fixtures.AWKWARD, support.directory()
    local results = fixtures.file(
      { fixtures.row(1, 2e6), fixtures.row(2, 900), fixtures.row(4, 30e3, { notes = { awkward } }) },
      {
        device = { name = awkward },
        findings = { { scenario = "demo", device = awkward, text = awkward } },
      }
    )
    assert.equal(0, support.hmem("report", results, "-o", directory .. "/report.html").status)
    local run = support.shell(
      ("timeout 60 chromium %s %s --user-data-dir=%s --dump-dom %s"):format(
        FLAGS,
        support.shell("id -u").stdout == "0\n" and "--no-sandbox" or "",
        text.shell_quote(support.directory()),
        text.shell_quote(support.write(directory .. "/harness.html", HARNESS))
      )
    )
    local printed = assert(run.stdout:match "<pre>(.+)</pre>", run.stderr)
    local seen = dkjson.decode((printed:gsub("%%(%x%x)", function(code)
      return string.char(tonumber(code, 16))
    end)))
    local expected = {
      title = "demo on " .. awkward:gsub("\n", " "),
      finding = awkward,
      sections = { "Findings", "Plots", "Tables", "Machines" },
      overflows = false,
      pictures = { true },
      outside = 0,
      injected = 0,
      rising = { "900 ns", "30.0 µs", "2.00 ms" },
      falling = { "2.00 ms", "30.0 µs", "900 ns" },
    }
    assert.same({ expected, expected }, seen)
  end)
end)
