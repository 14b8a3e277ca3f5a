# Run at the start of each Ruby in a check: has RSpec and Minitest write one line of JSON for each test.
module FrankieReport
  FILE = "#{__dir__}/../#{Process.pid}.cases"

  # Loading the json library this early would fix its version before Bundler can.
  def self.write(outcome, title, file)
    fields = { outcome: outcome, title: title, file: File.expand_path(file.to_s) }.map do |name, text|
      %("#{name}":"#{text.to_s.scrub.gsub(/["\\\x00-\x1f]/) { |letter| format('\u%04x', letter.ord) }}")
    end
    File.write(FILE, "{#{fields.join(',')}}\n", mode: "a")
  end

  module Minitest
    def record(result)
      outcome = result.skipped? ? "skipped" : result.passed? ? "passed" : "failed"
      FrankieReport.write(outcome, "#{result.klass} > #{result.name.sub(/^test_\d{4}_/, '')}", result.source_location[0])
      super
    end
  end

  module RSpec
    def example_finished(example)
      outcome = example.execution_result.status.to_s.sub("pending", "skipped")
      FrankieReport.write(outcome, example.full_description, example.metadata[:rerun_file_path])
      super
    end
  end

  LISTENERS = { "Minitest::CompositeReporter" => Minitest, "RSpec::Core::Reporter" => RSpec }.freeze
  NAME = Module.instance_method(:name)

  TracePoint.new(:end) do |point|
    listener = LISTENERS[NAME.bind(point.self).call]
    point.self.prepend(listener) if listener
  end.enable
end
