# Runs at the start of each Ruby in a check, and has RSpec and Minitest write a line of JSON for each test.
module FrankieReport
  FILE = "#{__dir__}/../#{Process.pid}.cases"
  ADDED = {
    "PATH" => "#{__dir__}/bin",
    "PYTHONPATH" => "#{__dir__}/python",
    "NODE_OPTIONS" => "--require=#{__dir__}/preload.cjs",
    "RUBYOPT" => "-r#{__FILE__}"
  }.freeze

  # Loading the json library this early would fix its version before Bundler can.
  def self.write(outcome, title, file, error)
    message = error ? "#{error.class}: #{error.message}"[0, 4000] : ""
    fields = { outcome: outcome, title: title, file: File.expand_path(file.to_s), message: message }
    pairs = fields.map { |name, text| %("#{name}":"#{escape(text.to_s)}") }
    File.write(FILE, "{#{pairs.join(',')}}\n", mode: "a")
  end

  def self.escape(text)
    text = text.dup.force_encoding("UTF-8").scrub
    text.gsub(/["\\\x00-\x1f]/) { |letter| format('\u%04x', letter.ord) }
  end

  # Takes what Frankie added out of the environment, so that no test sees it.
  def self.hide_variables
    ADDED.each do |name, addition|
      rest = ENV[name].to_s.gsub("#{addition}:", "").gsub(addition, "").gsub(/\A[ :]+|[ :]+\z/, "")
      ENV[name] = rest.empty? ? nil : rest
    end
  end

  module Minitest
    def start(*)
      FrankieReport.hide_variables
      super
    end

    def record(result)
      outcome = result.passed? ? "passed" : "failed"
      outcome = "skipped" if result.skipped?
      title = "#{result.klass} > #{result.name.sub(/^test_\d{4}_/, '')}"
      FrankieReport.write(outcome, title, result.source_location[0], result.failure)
      super
    end
  end

  module RSpec
    def start(*)
      FrankieReport.hide_variables
      super
    end

    # One failure must not hide the next.
    def fail_fast_limit_met?
      false
    end

    def example_finished(example)
      outcome = example.execution_result.status.to_s.sub("pending", "skipped")
      groups = example.example_group.parent_groups.reverse.map(&:description)
      title = [*groups, example.description].join(" > ")
      FrankieReport.write(outcome, title, example.metadata[:rerun_file_path], example.exception)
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
