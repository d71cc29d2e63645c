"""The store of file contents: objects, trees and turn logs."""
